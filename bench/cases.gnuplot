set terminal svg size 720,440 font "sans-serif,14" background "white"
set logscale x
set xrange [0.05:limit]
set yrange [0:bugs + 0.5]
set xlabel "seconds"
set ylabel sprintf("real thread bugs found, of %d", bugs)
set key outside top center horizontal Left reverse maxrows 2
set grid lc "#dddddd"
set border 3
set tics nomirror
plot "jostle" with steps lw 3.5 lc "#0b5cad" title "Jostle (found and replayed)", \
     "gated" with steps lw 2 lc "#d55e00" title "gated stress", \
     "plain" with steps lw 2 lc "#555555" title "plain loop", \
     "parallel" with steps lw 2 lc "#009e73" dt 2 title "pytest-run-parallel", \
     "frontrun" with steps lw 2 lc "#cc79a7" dt 3 title "frontrun"
