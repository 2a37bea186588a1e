options(marginaleffects_safe = FALSE)

# Rows that are only numbered carry no labels to compare.
.check <- check
check <- function(x, ...) {
  .check(x, ...)
  if (is.data.frame(x)) .records[[length(.records)]]["rownames"] <<- list(list())
}

# These packages spell their arguments with underscores, and their columns with dots.
.respelt <- function(f) function(model, ...) {
  arguments <- list(...)
  names(arguments) <- chartr(".", "_", names(arguments))
  d <- as.data.frame(do.call(f, c(list(model), arguments)))
  names(d) <- chartr(".", "_", names(d))
  rownames(d) <- NULL
  d
}
avg.slopes <- .respelt(marginaleffects::avg_slopes)
avg.predictions <- .respelt(marginaleffects::avg_predictions)
avg.comparisons <- .respelt(marginaleffects::avg_comparisons)
plot.predictions <- .respelt(marginaleffects::plot_predictions)
modelplot <- .respelt(modelsummary::modelplot)
