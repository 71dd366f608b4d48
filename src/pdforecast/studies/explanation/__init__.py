"""What a model's forecasts rest on."""
