"""Pages and charts. Nothing here computes a statistic, and Altair is loaded only to build a page."""
