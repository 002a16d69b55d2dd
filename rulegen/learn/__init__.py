"""The learners: a dataset and options in, a model out."""

from rulegen.learn.learners import Learned, learn, learn_with_record

__all__ = ["Learned", "learn", "learn_with_record"]
