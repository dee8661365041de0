"""What is known of the weights after training, and so of the outputs at any row."""
