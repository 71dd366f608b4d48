"""The local web app. It shows what the studies and commands compute, and computes nothing itself.

What the server imports at its start must be light, so that the page opens while the libraries load. The rest is
imported on the one thread of `Site.compute`, or in a job's own process.
"""
