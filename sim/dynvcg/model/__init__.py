"""The market as a Markov decision process, and how to draw from it."""
