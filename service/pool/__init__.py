"""What is shared with other devices, and what is learned from them."""
