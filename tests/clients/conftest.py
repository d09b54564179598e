from tests.server import conftest as server

serve, dialect, stream = server.serve, server.dialect, server.stream
