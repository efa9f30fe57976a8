"""Tables that people export: CSV, xlsx and Parquet files, and DataFrames."""
