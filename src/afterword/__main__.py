from afterword.main import main

raise SystemExit(main())
