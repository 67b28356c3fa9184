"""The way into the front end, with the library supplied. Everything above translates by this."""

from hawk.frontend.translate import Translator
from hawk.library import spellings

_TRANSLATOR = Translator(spellings)
translate_kernel = _TRANSLATOR.kernel
translate_routine = _TRANSLATOR.routine
translate_variadic = _TRANSLATOR.variadic
