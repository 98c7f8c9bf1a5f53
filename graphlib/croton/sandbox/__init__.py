"""Modules that Theano programs import from `theano.sandbox`."""
