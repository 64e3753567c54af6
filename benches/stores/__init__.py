"""The broker beside the fastest RDF stores."""
