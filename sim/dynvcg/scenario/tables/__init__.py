"""Read and check the tables of numbers in a scenario, whatever form they are written in."""
