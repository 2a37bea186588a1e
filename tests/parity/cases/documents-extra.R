suppressMessages(library(knitr))

# The cells alone, with each term's title on its first row, and R's own spelling of the arguments.
modelsummary <- function(models, ...) {
  given <- list(...)
  names(given) <- chartr(".", "_", names(given))
  vectors <- names(given) %in% c("stars", "coef_map", "coef_rename")
  given[vectors] <- lapply(given[vectors], unlist)
  if (length(given$vcov) > 1)
    given$vcov <- lapply(given$vcov, function(v) if (is.character(v) && grepl("~", v)) as.formula(v) else v)
  d <- do.call(modelsummary::modelsummary, c(list(models, output = "data.frame"), given))
  cells <- as.matrix(d[-(1:3)])
  rownames(cells) <- ifelse(duplicated(d$term), "", gsub(" × ", ":", d$term))
  list(table = cells)
}
