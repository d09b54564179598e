from tests.context import conftest as context
from tests.ui import conftest as ui

dialect, engine, open_engine, start = context.dialect, context.engine, context.open_engine, ui.start
