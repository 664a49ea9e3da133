"""The Spark session, and one pipeline for each job."""
