from cerne.plan.digest.maker import Digest

__all__ = ["Digest"]
