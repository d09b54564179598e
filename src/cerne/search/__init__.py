"""One analyser, embedder and index for knowledge, memory and tools."""
