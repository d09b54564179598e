"""What reaches the model, measured on public data for Cerne and for its peers."""
