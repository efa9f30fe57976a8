"""What all studies use: matches, the pools that play them, and statistics."""
