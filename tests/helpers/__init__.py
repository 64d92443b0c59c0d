"""What tests, benchmarks and fuzz targets share."""
