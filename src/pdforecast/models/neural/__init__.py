"""Neural networks: the KAN kernel, the recurrent networks and the loop that stops both."""
