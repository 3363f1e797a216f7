"""What models are made of, and what trains, feeds and saves them."""
