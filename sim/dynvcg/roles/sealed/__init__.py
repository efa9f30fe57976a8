"""The sealed-bid round: bids come first, and the sale follows from them."""
