"""`cerne chat`: a small terminal agent on the loop that also serves `wrap` and the proxy."""
