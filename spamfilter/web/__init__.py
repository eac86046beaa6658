"""The review page, the JSON routes and the metrics."""
