"""The derivatives of a graph and of its leaves. They load only when a graph records."""
