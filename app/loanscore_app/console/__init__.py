"""The console: static pages over the HTTP interface, with no build step."""
