from tests.context.conftest import dialect, engine, open_engine

__all__ = ["dialect", "engine", "open_engine"]
