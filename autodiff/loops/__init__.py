"""The typed language of loops and buffers, in which native forms are written."""
