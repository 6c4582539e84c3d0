# Shows the caller's line and variables at each call of `opaque`.
break opaque
commands
  silent
  up
  info args
  info locals
  continue
end
run
