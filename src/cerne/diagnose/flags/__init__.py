"""From a bad reply to a test: freezing its call, naming the cause, and answering it again."""
