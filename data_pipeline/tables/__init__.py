"""The one reader of users' tables: CSV, Excel, Parquet, JSON and DataFrames."""
