"""Image files, generated rooms, and the datasets built on them."""
