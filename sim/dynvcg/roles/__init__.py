"""Seller, market and bidder: plain classes that know nothing of Ray."""
