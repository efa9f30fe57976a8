"""What a run showed, in sentences. They use only its summary and tables."""
