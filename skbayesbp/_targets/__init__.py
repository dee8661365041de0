"""From y to what a likelihood explains, and from predictions back to y's units."""
