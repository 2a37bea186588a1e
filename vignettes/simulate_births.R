# Writes births-simulated.RData: made-up rows with the columns of the book's NatalBirthData.rData.
set.seed(1)
n <- 2500
chance <- function(p) runif(n) < p
sdata <- data.frame(
  PWGT = as.integer(round(80 + rgamma(n, 4, 1 / 18))), WTGAIN = as.integer(round(rgamma(n, 5, 1 / 6))),
  MAGER = as.integer(round(15 + 30 * rbeta(n, 2.5, 3.5))), UPREVIS = rpois(n, 11), CIG_REC = chance(0.1),
  GESTREC3 = factor(chance(0.12), c(FALSE, TRUE), c(">= 37 weeks", "< 37 weeks")),
  DPLURAL = factor(sample(c("single", "triplet or higher", "twin"), n, TRUE, c(0.95, 0.01, 0.04))),
  URF_DIAB = chance(0.05), URF_CHYPER = chance(0.02), URF_PHYPER = chance(0.04), URF_ECLAM = chance(0.01))
sdata$DBWT <- with(sdata, as.integer(round(pmax(300, rnorm(n, sd = 450) + 2250 + 600 * (1 - exp((80 - PWGT) / 45)) +
  8 * WTGAIN - (MAGER - 31)^2 + 45 * pmin(UPREVIS, 12) - 150 * CIG_REC - 800 * (GESTREC3 == "< 37 weeks") -
  600 * (DPLURAL != "single")))))
sdata$ORIGRANDGROUP <- sample(0:10, n, TRUE)
save(sdata, file = "births-simulated.RData", compress = "xz")
