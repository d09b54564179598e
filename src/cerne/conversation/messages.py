from cerne.log.messages import Call, Message, Usage

__all__ = ["Call", "Message", "Usage"]
