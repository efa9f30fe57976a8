"""How bidders turn values into bids."""
