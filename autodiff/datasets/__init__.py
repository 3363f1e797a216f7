"""`tf.data`: datasets as they are built, and the stages and cursors that run them."""
