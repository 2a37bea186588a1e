suppressMessages({library(emmeans); library(sandwich)})

# `weights="cells"` is translated as an expression.
proportional <- "proportional"; cells <- "cells"; outer <- "outer"; flat <- "flat"

to.frame <- function(x) {
  d <- as.data.frame(if (is.matrix(x)) unclass(x)[, , drop = FALSE] else x)
  class(d) <- "data.frame"
  d
}

# Rows that are only numbered carry no labels to compare.
.check <- check
check <- function(x, ...) {
  .check(x, ...)
  if (is.data.frame(x) && identical(rownames(x), as.character(seq_len(nrow(x)))))
    .records[[length(.records)]]["rownames"] <<- list(list())
}

ref.grid <- ref_grid
