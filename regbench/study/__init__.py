"""The whole way from configs to run folders."""
