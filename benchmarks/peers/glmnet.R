# Fits the problem that rivals.py left in the working directory, at the threshold given, and prints the seconds.
suppressMessages(library(glmnet))
input <- lapply(c(x = "x", y = "y", lambda = "lambda", folds = "folds"), function(f) readBin(f, double(), file.size(f) / 8))
x <- matrix(input$x, nrow = length(input$y))
invisible(glmnet.control(fdev = 0, devmax = 1)) # So that it does not end the path early.
invisible(glmnet(x[1:100, 1:3], input$y[1:100], family = "binomial")) # Loads its code.
settings <- list(quote(x), input$y, family = "binomial", lambda = input$lambda, standardize = FALSE, maxit = 1e8,
                 thresh = as.numeric(commandArgs(TRUE)[1]))
validated <- length(input$folds) > 0
seconds <- system.time(result <- if (validated) do.call("cv.glmnet", c(settings, list(foldid = input$folds))) else do.call("glmnet", settings))
invisible(writeBin(as.vector(coef(if (validated) result$glmnet.fit else result)), "coef"))
invisible(writeBin(as.numeric(result$cvm), "held"))
cat(seconds[["elapsed"]])
