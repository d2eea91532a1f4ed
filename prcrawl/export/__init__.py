"""Writes the stored tables as CSV, JSON, JSON Lines and Parquet, and the relations as GraphML."""
