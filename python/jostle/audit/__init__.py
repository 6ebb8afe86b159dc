"""The half of `jostle audit` that lives in the interpreter. src/audit/audit.h tells how the parts fit."""
