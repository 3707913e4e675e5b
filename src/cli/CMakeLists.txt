muster_library(cli
  SOURCES arguments.cc attendant.cc completion.cc dispatch.cc extension.cc fetching.cc help.cc
          job_arguments.cc job_defaults.cc json.cc places.cc quote.cc resumption.cc selection.cc
          signals.cc ssh_entries.cc strays.cc subcommand.cc submission.cc terminal.cc timer.cc
          consent.cc drafting.cc env_files.cc job_checking.cc job_flags.cc retrieval.cc visit.cc waiting.cc
          commands/convert.cc commands/init.cc commands/manual.cc
          commands/login.cc commands/server.cc commands/team.cc commands/top.cc
          commands/call.cc commands/cancel.cc commands/check.cc commands/commands.cc
          commands/complete.cc commands/helpers.cc
          commands/completion.cc commands/controller.cc commands/cost.cc commands/courier.cc
          commands/doctor.cc commands/exec.cc commands/export.cc commands/extend.cc commands/gc.cc
          commands/get.cc commands/adopt.cc commands/apply.cc commands/destroy.cc commands/diff.cc
          commands/help.cc commands/logs.cc commands/offers.cc commands/plan.cc commands/predict.cc
          commands/ps.cc commands/replay.cc commands/resume.cc commands/run.cc
          commands/scale_test.cc commands/show.cc commands/ssh_config.cc commands/wait.cc
          ledger/ledger.cc ledger/statement.cc
          logs/display.cc logs/follower.cc logs/line_splitter.cc logs/narrator.cc logs/renderer.cc
          logs/screen.cc logs/tail.cc
          planning/following.cc planning/json.cc planning/listing.cc planning/plan_text.cc
          planning/planning.cc planning/prices.cc planning/refresh.cc planning/replay_input.cc
          planning/proposal.cc planning/requests.cc planning/shortlist.cc
          remote/commands.cc remote/parcel.cc
          resources/changes.cc resources/json.cc resources/pools.cc resources/services.cc
          resources/forecasts.cc resources/hosts.cc resources/text.cc
          scaling/plot.cc scaling/report.cc scaling/scaling.cc scaling/speedometer.cc
          scaling/trial.cc
          sweep/flags.cc sweep/grid.cc sweep/jobs.cc sweep/launch.cc
          text/csv.cc text/diagnostic.cc text/glyphs.cc text/layout_text.cc text/palette.cc
          text/quantities.cc text/run_details.cc text/run_text.cc text/table.cc
          watching/insight.cc watching/json.cc watching/text.cc
          web/backup.cc web/budget.cc web/call.cc web/herald.cc web/intake.cc web/job_routes.cc
          web/page.cc web/prometheus.cc web/relay.cc web/run_routes.cc web/site.cc
          web/team_routes.cc
  USES api archive catalog controller foreign health planner protocol resources review server spec
       spot storage targets
  LINKS CLI11::CLI11 muster_clouds
  TESTS arguments_test.cc completion_test.cc daily_loop_test.cc selection_test.cc strays_test.cc
        ledger/ledger_test.cc logs/narrator_test.cc logs/renderer_test.cc logs/screen_test.cc
        logs/tail_test.cc scaling/scaling_test.cc sweep/sweep_test.cc text/text_test.cc)
muster_embed(muster_cli completions/muster.bash)
muster_embed(muster_cli completions/_muster)
muster_embed(muster_cli schema/openapi.json)
foreach(file index.html style.css api.js charts.js cost.js dom.js format.js heatmap.js logs.js
             main.js plan.js resources.js run.js runs.js)
  muster_embed(muster_cli src/cli/web/page/${file})
endforeach()

muster_program(muster cli)
# Loading libstdc++ would be most of the time that a quick command takes.
target_link_options(muster PRIVATE -static-libstdc++ -static-libgcc)

install(CODE "
  execute_process(COMMAND \"$<TARGET_FILE:muster>\" manual OUTPUT_FILE \"${PROJECT_BINARY_DIR}/muster.1\"
                  COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${PROJECT_BINARY_DIR}/muster.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_SOURCE_DIR}/completions/muster.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME muster)
install(FILES ${PROJECT_SOURCE_DIR}/completions/_muster
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
