from cerne.call.archive import Archive, ConversationInfo

__all__ = ["Archive", "ConversationInfo"]
