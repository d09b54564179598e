from cerne.log.report import Item, Report

__all__ = ["Item", "Report"]
