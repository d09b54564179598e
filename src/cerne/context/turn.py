from cerne.call.turn import Turn

__all__ = ["Turn"]
