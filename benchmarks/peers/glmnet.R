# Fits the problem that rivals.py left in the working directory, at the threshold given, and prints the seconds.
suppressMessages(library(glmnet))
options(warn = -1) # Version 5 deprecates the spelling of thresh that every version takes.
input <- sapply(c("x", "row", "start", "y", "lambda", "folds"), function(f) readBin(f, double(), file.size(f) / 8), simplify = FALSE)
x <- if (length(input$row) == 0) matrix(input$x, nrow = length(input$y)) else
  sparseMatrix(i = input$row + 1, p = input$start, x = input$x, dims = c(length(input$y), length(input$start) - 1))
invisible(glmnet.control(fdev = 0, devmax = 1)) # So that it does not end the path early.
invisible(glmnet(x[, 1:3], input$y, family = "binomial")) # Loads its code.
settings <- list(quote(x), input$y, family = "binomial", lambda = input$lambda, standardize = FALSE, maxit = 1e8,
                 thresh = as.numeric(commandArgs(TRUE)[1]))
validated <- length(input$folds) > 0
seconds <- system.time(result <- if (validated) do.call("cv.glmnet", c(settings, list(foldid = input$folds))) else do.call("glmnet", settings))
invisible(writeBin(as.vector(as.matrix(coef(if (validated) result$glmnet.fit else result))), "coef"))
invisible(writeBin(as.numeric(result$cvm), "held"))
cat(seconds[["elapsed"]])
