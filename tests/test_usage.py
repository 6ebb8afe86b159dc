def test_help_lists_exit_statuses(jostle):
    assert "2 bad usage or set-up" in jostle("--help", expect=0).stdout


def test_unknown_command_is_named(jostle):
    assert "unknown command 'frobnicate'" in jostle("frobnicate", expect=2).stderr
