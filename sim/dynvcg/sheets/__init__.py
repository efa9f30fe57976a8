"""Read CSV, xlsx and Parquet files, and DataFrames, as tables of text."""
