"""One module for each way to describe a market. `building` chooses among them."""
