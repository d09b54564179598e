"""Work that no call waits for: one queue, one worker, and the model that they may use."""
