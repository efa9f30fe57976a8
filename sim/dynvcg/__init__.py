"""Dynamic auctions in which a seller learns a VCG mechanism online."""
